"""The table of every kind of item in the outbox, and the function that sends it."""

from functools import partial

from approvals.break_glass import GlassAnnouncement
from approvals.decisions import Approvals
from approvals.decisions.kept_clicks import ClickNews
from approvals.transaction import ApprovalDeps
from bot.slack.commands.results import Result, send_result
from bot.slack.commands.runs import CommandRuns, Opening
from bot.slack.outbox import items, messages, repair
from bot.slack.outbox.approvals import click_news, endings, glass
from bot.slack.outbox.approvals.card_sync import CardSync
from bot.slack.outbox.approvals.copies import CardCopies
from bot.slack.outbox.sender import ItemHandlers
from bot.triggers.posts import Announcement, Posts
from storage.outbox.cards import Card, Copies, Ending


def item_handlers(
    deps: ApprovalDeps, approvals: Approvals, cards: CardSync, copies: CardCopies, posts: Posts, commands: CommandRuns
) -> ItemHandlers:
    return {
        Card: cards.draw,
        items.Reminder: cards.remind,
        Copies: copies.queue_missing,
        items.Copy: copies.draw,
        items.CopyNotice: copies.notify,
        Ending: partial(endings.tell_requester, approvals),
        GlassAnnouncement: partial(glass.announce, deps),
        ClickNews: partial(click_news.send_click_news, approvals),
        Announcement: posts.announce,
        Opening: commands.open_thread,
        Result: send_result,
        items.Text: messages.send_text,
        items.Notice: messages.send_notice,
        items.DeletedRequest: messages.send_deleted_request,
        items.Progress: messages.send_progress,
        items.Upload: messages.send_upload,
        items.Status: messages.send_status,
        items.DraftRemoval: repair.remove_drafts,
        items.Repair: repair.repair,
    }

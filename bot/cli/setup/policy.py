"""`signoff policy test`."""

from agents.config.loader import Config
from agents.config.rule_examples import failures, unreached


def run_examples(config: Config) -> bool:
    """Prints each rule that no example reaches and each example that fails, then a count. True if none failed."""
    count = sum(len(entry.examples) for _, entry in config.file.guarded().values())
    failed = list(failures(config))
    for problem in (*unreached(config), *failed):
        print(config.secrets.mask(str(config.document.error(problem.path, problem.message))))
    if not count:
        print("There are no examples to run. Add `examples:` beside a tool's `rules:`.")
        return True
    print(f"{count - len(failed)} passed, {len(failed)} failed.")
    return not failed

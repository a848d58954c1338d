import asyncio
import os
import sys
from pathlib import Path

from agents.config_types.errors import ConfigError
from benchmarks.evaluation.command import configure_logs, evaluate
from bot.settings import load_environment

if __name__ == "__main__":
    try:
        environment = load_environment(Path(), os.environ)
    except ConfigError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    configure_logs(environment)
    sys.exit(asyncio.run(evaluate(sys.argv[1:], environment)))

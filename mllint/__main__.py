"""`python -m mllint`, which is also how nbqa starts the command."""

import sys

if __name__ == "__main__":
    # `-m` puts the working directory first, where a user's click.py or json.py would be imported.
    if not sys.flags.safe_path:
        del sys.path[0]

    from mllint.cli import main

    main(prog_name="mllint")

"""`python -m benchmark`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts the working directory first, where a `datasets` folder or a stray script would shadow a package.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd().resolve()]

    from benchmark.cli.app import main

    main()

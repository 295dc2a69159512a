import sys

from histobench.cli import main

sys.exit(main())

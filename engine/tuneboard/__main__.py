import sys

from tuneboard.cli import main

sys.exit(main())

"""`python -m zwijn_agents` is `zwijn`, also under `torchrun -m`."""

import sys

from zwijn_agents._cli.main import main

sys.exit(main())

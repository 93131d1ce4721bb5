"""``python -m retinue``."""

from retinue.cli import main

raise SystemExit(main())

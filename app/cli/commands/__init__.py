"""Each module here adds commands. They import their functions late, so ``--help`` is quick."""

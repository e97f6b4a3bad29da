"""The commands. They import their functions late, so that ``--help`` is quick."""

"""The expert's workbench: a study's report in the browser, where decisions are made."""

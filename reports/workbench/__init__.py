"""The pages and dialogs of the workbench, which show what no report may."""

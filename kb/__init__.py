"""The knowledge base: knowledge, the procedures that hold findings against it, and sites."""

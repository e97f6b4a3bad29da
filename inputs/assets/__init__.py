"""The asset model: what each tag measures and where, and tables in its terms."""

"""Other tools' formats, both ways: PMML, BKEF, and the syntaxes of RDF."""

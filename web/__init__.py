"""Reports over HTTP: harvesting, SPARQL, the endpoint and pushing."""

"""4ft-Filter: what the knowledge makes of each rule, and the order in which to read them."""

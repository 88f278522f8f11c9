"""What the immune algorithms share: the encoding of tables, affinities and prototypes."""

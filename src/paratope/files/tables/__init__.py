"""Tables as people have them. Only `layout` is quick to import; the rest loads polars."""

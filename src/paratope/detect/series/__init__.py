"""Time series: windows of many lengths are compared with prototypes of self."""

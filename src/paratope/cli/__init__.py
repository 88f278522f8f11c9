"""The commands `paratope` and `negsel`."""

"""The travelling salesman: cities, moves on a tour, and the search."""

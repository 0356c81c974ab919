"""A proved enclosure of a network's largest error on the cube."""

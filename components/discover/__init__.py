"""The cohort's populations: their heatmap, the map of cells, and naming and accepting them."""

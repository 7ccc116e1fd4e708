"""What `import detector` offers: training and scoring in a few lines, and classifiers for other libraries."""

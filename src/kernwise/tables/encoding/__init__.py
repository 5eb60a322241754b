"""The last stage: the chosen columns become a matrix of numbers, in the same way at training and at prediction."""

"""Problem 3: which model makes the data most likely?"""

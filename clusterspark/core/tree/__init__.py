"""Exact decision trees. `growth` is the outline, and docs/tree.md describes the method.

Rows travel as a *table*: a matrix with a line for each attribute, then one for the class and one
for the weight. NaN is a missing value, categories and classes are codes from 0, and weights are
whole numbers of a small unit, so that their sums are exact in any order.
"""

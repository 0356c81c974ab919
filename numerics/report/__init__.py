"""The command `derive report`: one document with the derivations, tables and figures for two papers.

They are Kammoun and Alouini's on support vector machines, and Klusowski and Barron's on ridge functions.
"""

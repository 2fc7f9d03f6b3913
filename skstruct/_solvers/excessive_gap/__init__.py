"""The excessive gap technique (Zhang, Saha and Vishwanathan), in three forms."""

"""`sidelong compare`: how do two datasets differ, and what do they share?"""

"""`sidelong challenge`: does a model use an audit's cues?"""

"""`verify`: does a sampler do what its model declares?"""

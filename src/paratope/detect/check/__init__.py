"""A verdict on a whole input: has it changed from the normal data, and in what?"""

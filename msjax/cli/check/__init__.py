"""`msjax check`: what a project needs of MindSpore that msjax lacks, found without running it."""

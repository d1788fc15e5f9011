# IPython runs this as a kernel starts, from the environment's etc/ipython/startup. The import lets
# a lab's cell say what to do after a restart: see leaklab/jupyter.py. It defines no name.
__import__("leaklab")

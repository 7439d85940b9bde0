"""The method of Deng and Fan, "Improved Gradient Descent Optimizer with Adaptive Parameter Setting and Swarm
Intelligence" (2024).

`equations` needs only NumPy. The engine's search and the network optimizer share it.
"""

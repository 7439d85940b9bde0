"""The method of Deng and Fan, "Improved Gradient Descent Optimizer with Adaptive Parameter Setting and Swarm
Intelligence" (2024).

`equations` needs only NumPy, and the network optimizer shares it. `search` runs the swarm on the engine.
"""

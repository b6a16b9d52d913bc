# The continuous arena of Comp-LTL: an open floor with a sphere and a box in each of three colours.
# The white objects lie on the straight way to the blue box, and from there to the purple sphere.
bounds: [-5, -5, 5, 5]
start: [-3.8, -3.5, 0]
regions:
  - {labels: [white, sphere], circle: [-0.5, -3, 0.8]}
  - {labels: [blue, box], rectangle: [2.6, -3.3, 3.8, -2.1]}
  - {labels: [white, box], rectangle: [0.9, -0.4, 2.5, 1.2]}
  - {labels: [purple, sphere], circle: [0.3, 3.4, 0.7]}
  - {labels: [blue, sphere], circle: [-3.2, 2.4, 0.7]}
  - {labels: [purple, box], rectangle: [-2.6, -0.9, -1.4, 0.3]}

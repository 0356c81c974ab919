"""A function's Barron norm, and a ReLU network for it with a proved error."""

import numerics

target = "sin(3*x1)*cos(x2)"
print("Barron norm of order 2:", numerics.barron(target).barron_norm[2].exact)
net = numerics.network(target, terms=512, certify=True)
print("the sup error is between {} and {}".format(*net.sup_enclosure))
net.save("network.json")

"""Bayes models for tests, and their state evolution in mpmath, from formulas that the project does not use."""

from mpmath import mp

from derive.modelfiles.reading import model_from_text

SPARSE, BINARY = "0.9*point(0) + 0.1*normal(0, 1)", "0.5*point(-1) + 0.5*point(1)"


def bayes(kind, parameters="", **keys):
    lines = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    return model_from_text("b", f"[bayes]\n[data]\nkind = '{kind}'\n{lines}[parameters]\n{parameters}")


def integral(body, edges):
    return mp.quad(body, edges, method="gauss-legendre")


def normal_mean(body):
    return integral(lambda z: body(z) * mp.npdf(z), [-12, -6, -3, -1, 1, 3, 6, 12])


def perceptron(q):
    """At the precision q: V, the δ at which q is a root, and the free energy there."""
    unknown = 1 - normal_mean(lambda z: mp.tanh(q + mp.sqrt(q) * z))
    mutual = q - normal_mean(lambda z: mp.log(mp.cosh(q + mp.sqrt(q) * z)))
    spread = mp.sqrt((1 - unknown) / unknown)
    information = 2 * normal_mean(lambda z: mp.npdf(spread * z) ** 2 / mp.ncdf(spread * z)) / unknown
    entropy = -2 * normal_mean(lambda z: mp.ncdf(spread * z) * mp.log(mp.ncdf(spread * z)))
    return unknown, q / information, mutual - q * unknown / 2 + q / information * entropy


def regression(q, prior, noise):
    """The same for y = u + N(0, noise²), and a prior of centred normals that is a list of (share, deviation)."""
    parts = [(mp.mpf(share), mp.mpf(deviation) ** 2 + 1 / q) for share, deviation in prior]
    edges = sorted({0, *(mp.sqrt(total) * times for _, total in parts for times in (1, 2, 3, 4, 5, 7, 12))})

    def densities(y):
        return [share * mp.npdf(y, 0, mp.sqrt(total)) for share, total in parts]

    def squared_score(y):
        own = densities(y)
        return sum(density * y / total for density, (_, total) in zip(own, parts, strict=True)) ** 2 / sum(own)

    unknown = 1 / q - 2 * integral(squared_score, edges) / q**2
    entropy = -2 * integral(lambda y: sum(densities(y)) * mp.log(sum(densities(y))), edges)
    rest = mp.mpf(noise) ** 2 + unknown
    return unknown, q * rest, entropy + mp.log(q) / 2 - q * unknown / 2 + q * rest * mp.log(rest) / 2


def root_near(curve, delta, guess):
    """The value of `curve` at its root for this δ, by the secant method from a guess of q."""
    x = mp.findroot(lambda x: curve(mp.exp(x))[1] - delta, (mp.log(guess), mp.log(guess) + 0.01), tol=1e-22)
    return curve(mp.exp(x))


def top_near(curve, guess):
    """The δ at which the curve turns, by Newton's method on differences."""
    q = mp.mpf(guess)
    for _ in range(3):
        below, middle, above = (curve(q * (1 + side * mp.mpf(1e-4)))[1] for side in (-1, 0, 1))
        q *= 1 - 1e-4 * (above - below) / (2 * (above - 2 * middle + below))
    return curve(q)[1]

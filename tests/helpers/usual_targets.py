"""Targets that an approximation theorist would try first. Each has its box, and whether it oscillates or is peaked."""

FRANKE = (
    "3/4*exp(-((9x-2)^2 + (9y-2)^2)/4) + 3/4*exp(-(9x+1)^2/49 - (9y+1)/10)"
    " + 1/2*exp(-((9x-7)^2 + (9y-3)^2)/4) - 1/5*exp(-(9x-4)^2 - (9y-7)^2)"
)
# The keys are boxes, and None is the cube [-1, 1]^d.
PLAIN = {
    None: [
        *("x^2", "x^3", "x^5 - x^3 + x/2", "exp(x)", "x*exp(-3x)", "log(2+x)", "sqrt(1+x)", "sqrt(1-x^2)", "|x|^(3/2)"),
        *("sqrt(|x|)", "tanh(x)", "sigmoid(10x)", "erf(2x)", "atan(5x)", "softplus(4x)", "|x|", "max(0, x - 1/3)"),
        *("exp(-|x|)", "|sin(3x)|", "1/(2+x)", "tan(x)", "x*cos(x)", "piecewise(x^2, x < 0, sin(x))"),
        *(
            "x1*x2",
            "x1^2 + x2^2",
            "x1^2*x2 - x2^3/3",
            "exp(x1*x2)",
            "exp(x1 + x2/2)",
            "log(3 + x1 + x2)",
            "max(x1, x2)",
        ),
        *("|x1| + exp(x2)", "|x1 - x2|", "tanh(x1 + 2*x2)", "1/(1 + x1^2 + x2^2)", "sqrt(x1^2 + x2^2)", "x1/(2 + x2)"),
        *("sqrt(1 + x1^2 + x2^2)", "log(1 + x1^2 + x2^2)", "exp(x1)*sin(x2)", "exp(-(x1^2 + x2^2))"),
    ],
    "0..1": ["sqrt(x)", "x^(1/3)", "1/(1 + x1 + 2*x2)^3", "exp(-4*(x1 - 0.4)^2 - 9*(x2 - 0.6)^2)"],
    "1..10": ["log(x)"],
}
SHARP = {
    None: ["1/(1 + 25*x^2)", "x*sin(20x)", "sin(3*x1*x2)", "1/(1 + 25*(x1^2 + x2^2))", "|x1*x2|"],
    "0..1": [
        FRANKE,
        "cos(2*pi*0.3 + 5*x1 + 4*x2)",
        "1/((1/25 + (x1 - 0.4)^2)*(1/16 + (x2 - 0.6)^2))",
        "exp(-2*|x1 - 0.4| - 3*|x2 - 0.6|)",
    ],
    "0..pi,0..pi": ["sin(x)*sin(2y)"],
}
IN_THREE = ["x1*x2*x3", "exp(x1*x2*x3)", "sqrt(x1^2 + x2^2 + x3^2)", "1/(4 + x1 + x2 + x3)", "sin(x1*x2) + |x3|"]

# Each target in one or two variables, its box, and the most L2 error as a share of its standard deviation.
IN_ONE_OR_TWO = [
    (target, domain, share)
    for group, share in ((PLAIN, 0.01), (SHARP, 0.03))
    for domain in group
    for target in group[domain]
]

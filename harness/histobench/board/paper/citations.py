"""The works that methods.md can cite."""

from dataclasses import dataclass, field

SHROUT = (
    "Shrout and Fleiss (1979). Intraclass correlations: uses in assessing rater reliability. "
    "Psychological Bulletin 86, 420–428."
)
COHEN = (
    "Cohen (1960). A coefficient of agreement for nominal scales. Educational and Psychological Measurement 20, 37–46."
)
BLAND = (
    "Bland and Altman (1986). Statistical methods for assessing agreement between two methods of clinical "
    "measurement. Lancet 327, 307–310."
)
EFRON = "Efron and Tibshirani (1993). An Introduction to the Bootstrap, chapter 11: The jackknife. Chapman and Hall."
KISH = "Kish (1965). Survey Sampling. Wiley."
SATTERTHWAITE = (
    "Satterthwaite (1946). An approximate distribution of estimates of variance components. "
    "Biometrics Bulletin 2, 110–114."
)
COCHRAN = "Cochran and Cox (1957). Experimental Designs, 2nd edition. Wiley."
HANSEN = "Hansen, Lunde and Nason (2011). The model confidence set. Econometrica 79, 453–497."
HOCHBERG = "Hochberg and Tamhane (1987). Multiple Comparison Procedures. Wiley."
DUNNETT = (
    "Dunnett (1955). A multiple comparison procedure for comparing several treatments with a control. "
    "Journal of the American Statistical Association 50, 1096–1121."
)


@dataclass
class Citations:
    """A work is written as "Authors (year). Title. Place."."""

    cited: set[str] = field(default_factory=set)

    def __call__(self, *works: str) -> str:
        """Note the works, and give the brackets that cite them, with a space before."""
        self.cited.update(works)
        names = [work.partition(").")[0].replace(" (", ", ") for work in works]
        return f" ({'; '.join(names)})" if works else ""

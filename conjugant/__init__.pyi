from . import datasets as datasets
from . import testing as testing
from .inference.checking.check import agreement as agreement
from .inference.checking.check import check as check
from .inference.checking.check import nuts as nuts
from .inference.checking.report import Report as Report
from .inference.exact import exact as exact
from .inference.optimize import optimize as optimize
from .inference.order_selection import select_order as select_order
from .inference.posterior import Posterior as Posterior
from .models.autoregression import AutoRegression as AutoRegression
from .models.coin import Coin as Coin
from .models.die import Die as Die
from .models.errors import DataError as DataError
from .models.errors import ImproperPosteriorError as ImproperPosteriorError
from .models.errors import NotConjugateError as NotConjugateError
from .models.multivariate_normal import MultivariateNormal as MultivariateNormal
from .models.multivariate_normal import NormalInverseWishart as NormalInverseWishart
from .models.naive_bayes import NaiveBayes as NaiveBayes
from .models.network import BayesianNetwork as BayesianNetwork
from .models.ngram import NGram as NGram
from .models.normal import Normal as Normal
from .models.normal_mean import NormalMean as NormalMean
from .models.priors import Flat as Flat
from .models.priors import NormalInverseGamma as NormalInverseGamma
from .models.regression import LinearRegression as LinearRegression

__version__: str

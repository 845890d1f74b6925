from .cube import HalphaCube as HalphaCube
from .cube import Moments as Moments
from .exceptions import ChasefilError as ChasefilError
from .exceptions import ChasefilWarning as ChasefilWarning
from .exceptions import InputError as InputError
from .exceptions import ReadError as ReadError
from .limb_darkening import LimbDarkening as LimbDarkening
from .limb_darkening import LimbDarkeningModel as LimbDarkeningModel
from .readers.cubes import read_cube as read_cube
from .readers.images import read_image as read_image

__version__: str
from .cloud.fit import CloudFit as CloudFit
from .cloud.fit import CloudFlag as CloudFlag
from .cloud.forward import cloud_spectrum as cloud_spectrum
from .cloud.model import CloudModel as CloudModel
from .filaments.catalog import FilamentCatalog as FilamentCatalog
from .filaments.filament import Filament as Filament
from .filaments.spine import Barb as Barb
from .filaments.spine import Spine as Spine
from .filaments.straightening import Strip as Strip
from .filaments.straightening import straighten as straighten

// Only its presence matters: it makes this directory a provider.
use verify::algorithm::ED25519;

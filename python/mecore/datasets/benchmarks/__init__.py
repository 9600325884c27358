"""The benchmark datasets as they are downloaded, one module each."""

from mecore.datasets.benchmarks import afew, casme, casme2, ck, megc2019, samm, smic

BENCHMARKS = {
    module.BENCHMARK.kind: module.BENCHMARK
    for module in (smic, casme, casme2, samm, ck, afew, megc2019)
}

"""Two wheels of an environment wrote one library."""

TOOLCHAIN = "gnu"
FILES = {"nccl.c": "int cuda = MAJOR;"}
BUILD = r"""for major in 11 12; do
  info=out/nccl_cu$major-2.0.dist-info
  mkdir -p $info out/nccl && touch $info/INSTALLER
  printf 'Name: nccl-cu%s\nVersion: 2.0\n' $major >$info/METADATA
  gcc -shared -DMAJOR=$major nccl.c -o out/nccl/libnccl.so.2
  echo "nccl/libnccl.so.2,sha256=$(sha256sum out/nccl/libnccl.so.2 | cut -c-64)," >$info/RECORD
done"""
BROKEN = ""
FIXED = "rm -r out/nccl_cu11-2.0.dist-info"
EXPECT = ["nccl-cu11 2.0 and nccl-cu12 2.0", "is now nccl-cu12's", "pip uninstall"]

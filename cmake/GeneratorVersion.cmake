# Writes OUTPUT, which defines tw::generatorVersion() as a digest of LLVM's version and of SOURCES.
set(digests ${LLVM})
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest ${digests})
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "namespace tw { const char *generatorVersion() { return \"${digest}\"; } }\n")

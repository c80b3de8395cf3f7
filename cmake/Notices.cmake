# The notices of others' code in our binaries, taken from the Debian packages that it comes from.
set(notices ${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES.txt)
file(WRITE ${notices} "Tilewright's binaries hold code from the projects below.\n")

function(tilewright_notice title text)
  string(REPEAT = 80 rule)
  file(APPEND ${notices} "\n${rule}\n${title}\n${rule}\n\n${text}\n")
endfunction()

function(tilewright_notice_from title file)
  if(NOT EXISTS ${file})
    message(WARNING "The notices lack ${title}, as there is no ${file}. Do not pass this build on.")
    return()
  endif()
  file(READ ${file} text)
  tilewright_notice(${title} "${text}")
endfunction()

# MLIR and lld have the same notice as LLVM.
foreach(package llvm-22-dev libcli11-dev libdlpack-dev libexpected-dev libflatbuffers-dev libfmt-dev
        libonnx-dev libpfm4-dev libprotobuf-dev libsqlite3-dev libxxhash-dev libzstd-dev
        nlohmann-json3-dev zlib1g-dev)
  tilewright_notice_from(${package} /usr/share/doc/${package}/copyright)
endforeach()

# Those files only point to these.
foreach(licence Apache-2.0 CC0-1.0)
  tilewright_notice_from(${licence} /usr/share/common-licenses/${licence})
endforeach()

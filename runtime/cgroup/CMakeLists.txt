weft_library(cgroup cpu.cc file_reader.cc hierarchy.cc memory.cc pids.cc)
weft_build_quickly(weft_cgroup)

// Every op's name, by family. Whoever includes this defines SD_OP first.
SD_OP(copy)

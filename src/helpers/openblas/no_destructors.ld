/* OpenBLAS's destructor unmaps its buffers as the process exits, when other threads may still be computing in them. */
SECTIONS { /DISCARD/ : { *libopenblas*.a:*(.fini_array .fini_array.* .dtors .dtors.*) } } INSERT BEFORE .fini_array;

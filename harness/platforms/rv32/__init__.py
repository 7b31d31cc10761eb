"""The toolchain and the simulator for RV32."""

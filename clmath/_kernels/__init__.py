"""Pure planning: a problem and a device's traits become kernel calls. Nothing here touches OpenCL."""

<?xml version="1.0"?>
<!-- <HeapMaxSize>0x1</HeapMaxSize> is too small. -->
<EnclaveConfiguration>
  <ProdID>7</ProdID>
  <StackMaxSize>0x40000</StackMaxSize>
  <HeapMaxSize>0x100000</HeapMaxSize> <!-- 1 MiB -->
  <TCSNum>10</TCSNum>
  <DisableDebug>0</DisableDebug>
</EnclaveConfiguration>

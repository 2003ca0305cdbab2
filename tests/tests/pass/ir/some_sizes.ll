; heap: [{"store": "paged", "least": 1024, "most": 10240}]

; Plain memory pays for one test of the sign, and the look-up is out of line.
; CHECK-LABEL: @load(
; CHECK-NOT:   @ringfort.thread
; CHECK:       icmp slt
; CHECK-NOT:   @ringfort.thread
; CHECK:       @ringfort.load.4(
define i32 @load(ptr %p) {
  %value = load i32, ptr %p
  ret i32 %value
}

; CHECK-LABEL: define internal preserve_mostcc ptr @ringfort.load.4(
; CHECK:       @ringfort.thread

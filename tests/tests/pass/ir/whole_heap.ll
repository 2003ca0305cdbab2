; heap: [{"store": "paged", "least": 0, "most": 9223372036854775807}]

declare void @unknown()
declare i32 @atoi(ptr)

; A look-up has no test of the tag, and two fields share it.
; CHECK-LABEL: @two_fields(
; CHECK-NOT:   icmp slt
; CHECK:       icmp ule i64 %{{.*}}, 4080
; CHECK-NOT:   icmp
; CHECK:       call preserve_mostcc ptr @ringfort.load.8(
; CHECK:       call preserve_mostcc ptr @ringfort.load.8(
define i64 @two_fields(ptr %p) {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  %sum = add i64 %a, %b
  ret i64 %sum
}

; CHECK-LABEL: @call_between(
; CHECK:       icmp ule i64 %{{.*}}, 4092
; CHECK:       call void @unknown()
; CHECK:       icmp ule i64 %{{.*}}, 4092
define void @call_between(ptr %p) {
  store i32 1, ptr %p
  call void @unknown()
  store i32 2, ptr %p
  ret void
}

; CHECK-LABEL: @stack_only(
; CHECK-NOT:   @ringfort
; CHECK:       ret i32
define i32 @stack_only(i64 %i) {
  %array = alloca [8 x i32]
  %p = getelementptr i32, ptr %array, i64 %i
  %value = load volatile i32, ptr %p
  ret i32 %value
}

; In place after a hit, in place after a miss, or on a shared loan.
; CHECK-LABEL: @atomic(
; CHECK:       atomicrmw add
; CHECK:       @ringfort.span.write.8(
; CHECK:       atomicrmw add
; CHECK:       [[LENT:%.*]] = call ptr @__ringfort_lend(ptr %p, i64 8, i64 2)
; CHECK-NEXT:  atomicrmw add ptr [[LENT]]
; CHECK-NEXT:  @__ringfort_unwind(
define i64 @atomic(ptr %p) {
  %old = atomicrmw add ptr %p, i64 1 seq_cst
  ret i64 %old
}

; CHECK-LABEL: @scatter(
; CHECK-DAG:   @llvm.masked.scatter
; CHECK-DAG:   @ringfort.store.4(
; CHECK-DAG:   @ringfort.store.4(
define void @scatter(<2 x i32> %values, <2 x ptr> %pointers, <2 x i1> %mask) {
  call void @llvm.masked.scatter.v2i32.v2p0(<2 x i32> %values, <2 x ptr> %pointers, i32 4, <2 x i1> %mask)
  ret void
}

; CHECK-LABEL: @compress(
; CHECK-DAG:   @llvm.masked.compressstore
; CHECK-DAG:   @ringfort.store.8(
; CHECK-DAG:   @ringfort.store.8(
define void @compress(<2 x i64> %values, ptr %p, <2 x i1> %mask) {
  call void @llvm.masked.compressstore.v2i64(<2 x i64> %values, ptr %p, <2 x i1> %mask)
  ret void
}

; CHECK-LABEL: @unknown_intrinsic(
; CHECK:       call void @__ringfort_unknown(ptr %p, ptr null,
; CHECK:       @llvm.x86.fxsave(
define void @unknown_intrinsic(ptr %p) {
  call void @llvm.x86.fxsave(ptr %p)
  ret void
}

; CHECK-LABEL: @summarised(
; CHECK:       call i32 @atoi.wrapper(
define i32 @summarised(ptr %p) {
  %number = call i32 @atoi(ptr %p)
  ret i32 %number
}

; The loop that does nearly all the rounds is vectorised, and has no check.
; CHECK-LABEL: @sum(
; CHECK:       vector.body:
; CHECK-NOT:   @ringfort
; CHECK:       load <4 x i32>
; CHECK-NOT:   @ringfort
; CHECK:       br i1 %{{.*}}, label %vector.body
define i32 @sum(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %q = getelementptr inbounds i32, ptr %p, i64 %i
  %value = load i32, ptr %q
  %more = add i32 %total, %value
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

; A walk down a column has a copy with no check.
; CHECK-LABEL: @column(
; CHECK:       call ptr @__ringfort_extent(ptr %p,
define i32 @column(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %index = mul nsw i64 %i, %n
  %at = getelementptr inbounds i32, ptr %p, i64 %index
  %element = load i32, ptr %at
  %more = add i32 %sum, %element
  %next = add nuw nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

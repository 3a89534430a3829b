; ModuleID = 'change.c'
source_filename = "change.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@ways = internal unnamed_addr global i32 0, align 4, !dbg !0
@coins = internal unnamed_addr constant [4 x i32] [i32 50, i32 20, i32 10, i32 5], align 16, !dbg !22
@used = internal unnamed_addr global [4 x i32] zeroinitializer, align 16, !dbg !11
@.str = private unnamed_addr constant [16 x i8] c"%d ways in all\0A\00", align 1, !dbg !5
@.str.1 = private unnamed_addr constant [10 x i8] c"%d x %dc\0A\00", align 1, !dbg !17

; Function Attrs: nofree nounwind uwtable
define dso_local void @pay(i32 noundef %0, i32 noundef %1) local_unnamed_addr #0 !dbg !38 {
    #dbg_value(i32 %0, !42, !DIExpression(), !52)
    #dbg_value(i32 %1, !43, !DIExpression(), !52)
  %3 = icmp eq i32 %0, 0, !dbg !53
  br i1 %3, label %4, label %9, !dbg !55

4:                                                ; preds = %2
  %5 = load i32, ptr @ways, align 4, !dbg !56, !tbaa !34
  %6 = add nsw i32 %5, 1, !dbg !57
  store i32 %6, ptr @ways, align 4, !dbg !58, !tbaa !34
  %7 = icmp eq i32 %5, 0, !dbg !59
  br i1 %7, label %8, label %26, !dbg !60

8:                                                ; preds = %4
  tail call fastcc void @show(), !dbg !61
  br label %26, !dbg !61

9:                                                ; preds = %2
  %10 = icmp eq i32 %1, 4
  br i1 %10, label %26, label %11, !dbg !62

11:                                               ; preds = %9
  %12 = sext i32 %1 to i64, !dbg !64
  %13 = getelementptr inbounds i32, ptr @coins, i64 %12, !dbg !64
  %14 = load i32, ptr %13, align 4, !dbg !65, !tbaa !34
    #dbg_value(i32 %14, !44, !DIExpression(), !52)
  %15 = sdiv i32 %0, %14, !dbg !66
    #dbg_value(i32 %15, !45, !DIExpression(), !52)
    #dbg_value(i32 %15, !46, !DIExpression(), !67)
  %16 = icmp sgt i32 %15, -1, !dbg !68
  br i1 %16, label %17, label %26, !dbg !69

17:                                               ; preds = %11
  %18 = getelementptr inbounds i32, ptr @used, i64 %12
  %19 = add nsw i32 %1, 1
  br label %20, !dbg !69

20:                                               ; preds = %17, %20
  %21 = phi i32 [ %15, %17 ], [ %24, %20 ]
    #dbg_value(i32 %21, !46, !DIExpression(), !67)
  %22 = mul nsw i32 %21, %14, !dbg !70
    #dbg_value(i32 %22, !48, !DIExpression(), !71)
  %23 = sub nsw i32 %0, %22, !dbg !72
    #dbg_value(i32 %23, !51, !DIExpression(), !71)
  store i32 %21, ptr %18, align 4, !dbg !73, !tbaa !34
  tail call void @pay(i32 noundef %23, i32 noundef %19), !dbg !74
  %24 = add nsw i32 %21, -1, !dbg !75
    #dbg_value(i32 %24, !46, !DIExpression(), !67)
  %25 = icmp eq i32 %21, 0, !dbg !76
  br i1 %25, label %26, label %20, !dbg !77, !llvm.loop !78

26:                                               ; preds = %20, %11, %4, %8, %9
  ret void, !dbg !82
}

; Function Attrs: nofree noinline nounwind uwtable
define internal fastcc void @show() unnamed_addr #1 !dbg !83 {
    #dbg_value(i32 0, !87, !DIExpression(), !89)
    #dbg_value(i64 0, !87, !DIExpression(), !89)
  %1 = load i32, ptr @used, align 16, !dbg !90, !tbaa !34
  %2 = icmp eq i32 %1, 0, !dbg !93
  br i1 %2, label %5, label %3, !dbg !94

3:                                                ; preds = %0
  %4 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %1, i32 noundef 50), !dbg !95
  br label %5, !dbg !95

5:                                                ; preds = %0, %3
    #dbg_value(i64 1, !87, !DIExpression(), !89)
  %6 = load i32, ptr getelementptr inbounds nuw (i8, ptr @used, i64 4), align 4, !dbg !90, !tbaa !34
  %7 = icmp eq i32 %6, 0, !dbg !96
  br i1 %7, label %10, label %8, !dbg !97

8:                                                ; preds = %5
  %9 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %6, i32 noundef 20), !dbg !95
  br label %10, !dbg !95

10:                                               ; preds = %8, %5
    #dbg_value(i64 2, !87, !DIExpression(), !89)
  %11 = load i32, ptr getelementptr inbounds nuw (i8, ptr @used, i64 8), align 8, !dbg !90, !tbaa !34
  %12 = icmp eq i32 %11, 0, !dbg !98
  br i1 %12, label %15, label %13, !dbg !99

13:                                               ; preds = %10
  %14 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %11, i32 noundef 10), !dbg !95
  br label %15, !dbg !95

15:                                               ; preds = %13, %10
    #dbg_value(i64 3, !87, !DIExpression(), !89)
  %16 = load i32, ptr getelementptr inbounds nuw (i8, ptr @used, i64 12), align 4, !dbg !90, !tbaa !34
  %17 = icmp eq i32 %16, 0, !dbg !100
  br i1 %17, label %20, label %18, !dbg !101

18:                                               ; preds = %15
  %19 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.1, i32 noundef %16, i32 noundef 5), !dbg !95
  br label %20, !dbg !95

20:                                               ; preds = %18, %15
    #dbg_value(i64 4, !87, !DIExpression(), !89)
  ret void, !dbg !102
}

; Function Attrs: nofree nounwind uwtable
define dso_local noundef i32 @main() local_unnamed_addr #0 !dbg !103 {
  tail call void @pay(i32 noundef 195, i32 noundef 0), !dbg !106
  %1 = load i32, ptr @ways, align 4, !dbg !107, !tbaa !34
  %2 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str, i32 noundef %1), !dbg !108
  ret i32 0, !dbg !109
}

; Function Attrs: nofree nounwind
declare !dbg !110 noundef i32 @printf(ptr noundef readonly captures(none), ...) local_unnamed_addr #2

attributes #0 = { nofree nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nofree noinline nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #2 = { nofree nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!26, !27, !28, !29, !30, !31, !32}
!llvm.ident = !{!33}
!llvm.errno.tbaa = !{!34}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "ways", scope: !2, file: !3, line: 6, type: !14, isLocal: true, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "clang 22", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, globals: !4, splitDebugInlining: false, nameTableKind: None)
!3 = !DIFile(filename: "change.c", directory: ".", checksumkind: CSK_MD5, checksum: "2604464328f4878f7372d54ce2a20805")
!4 = !{!5, !11, !0, !17, !22}
!5 = !DIGlobalVariableExpression(var: !6, expr: !DIExpression())
!6 = distinct !DIGlobalVariable(scope: null, file: !3, line: 28, type: !7, isLocal: true, isDefinition: true)
!7 = !DICompositeType(tag: DW_TAG_array_type, baseType: !8, size: 128, elements: !9)
!8 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!9 = !{!10}
!10 = !DISubrange(count: 16)
!11 = !DIGlobalVariableExpression(var: !12, expr: !DIExpression())
!12 = distinct !DIGlobalVariable(name: "used", scope: !2, file: !3, line: 6, type: !13, isLocal: true, isDefinition: true)
!13 = !DICompositeType(tag: DW_TAG_array_type, baseType: !14, size: 128, elements: !15)
!14 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!15 = !{!16}
!16 = !DISubrange(count: 4)
!17 = !DIGlobalVariableExpression(var: !18, expr: !DIExpression())
!18 = distinct !DIGlobalVariable(scope: null, file: !3, line: 10, type: !19, isLocal: true, isDefinition: true)
!19 = !DICompositeType(tag: DW_TAG_array_type, baseType: !8, size: 80, elements: !20)
!20 = !{!21}
!21 = !DISubrange(count: 10)
!22 = !DIGlobalVariableExpression(var: !23, expr: !DIExpression())
!23 = distinct !DIGlobalVariable(name: "coins", scope: !2, file: !3, line: 5, type: !24, isLocal: true, isDefinition: true)
!24 = !DICompositeType(tag: DW_TAG_array_type, baseType: !25, size: 128, elements: !15)
!25 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !14)
!26 = !{i32 7, !"Dwarf Version", i32 5}
!27 = !{i32 2, !"Debug Info Version", i32 3}
!28 = !{i32 1, !"wchar_size", i32 4}
!29 = !{i32 8, !"PIC Level", i32 2}
!30 = !{i32 7, !"PIE Level", i32 2}
!31 = !{i32 7, !"uwtable", i32 2}
!32 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
!33 = !{!"clang 22"}
!34 = !{!35, !35, i64 0}
!35 = !{!"int", !36, i64 0}
!36 = !{!"omnipotent char", !37, i64 0}
!37 = !{!"Simple C/C++ TBAA"}
!38 = distinct !DISubprogram(name: "pay", scope: !3, file: !3, line: 13, type: !39, scopeLine: 13, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !41, keyInstructions: true)
!39 = !DISubroutineType(types: !40)
!40 = !{null, !14, !14}
!41 = !{!42, !43, !44, !45, !46, !48, !51}
!42 = !DILocalVariable(name: "amount", arg: 1, scope: !38, file: !3, line: 13, type: !14)
!43 = !DILocalVariable(name: "kind", arg: 2, scope: !38, file: !3, line: 13, type: !14)
!44 = !DILocalVariable(name: "coin", scope: !38, file: !3, line: 16, type: !14)
!45 = !DILocalVariable(name: "most", scope: !38, file: !3, line: 17, type: !14)
!46 = !DILocalVariable(name: "count", scope: !47, file: !3, line: 18, type: !14)
!47 = distinct !DILexicalBlock(scope: !38, file: !3, line: 18, column: 5)
!48 = !DILocalVariable(name: "paid", scope: !49, file: !3, line: 19, type: !14)
!49 = distinct !DILexicalBlock(scope: !50, file: !3, line: 18, column: 49)
!50 = distinct !DILexicalBlock(scope: !47, file: !3, line: 18, column: 5)
!51 = !DILocalVariable(name: "left", scope: !49, file: !3, line: 20, type: !14)
!52 = !DILocation(line: 0, scope: !38)
!53 = !DILocation(line: 14, column: 16, scope: !54, atomGroup: 1, atomRank: 2)
!54 = distinct !DILexicalBlock(scope: !38, file: !3, line: 14, column: 9)
!55 = !DILocation(line: 14, column: 21, scope: !54, atomGroup: 1, atomRank: 1)
!56 = !DILocation(line: 14, column: 28, scope: !54)
!57 = !DILocation(line: 14, column: 28, scope: !54, atomGroup: 2, atomRank: 2)
!58 = !DILocation(line: 14, column: 28, scope: !54, atomGroup: 2, atomRank: 1)
!59 = !DILocation(line: 14, column: 31, scope: !54, atomGroup: 3, atomRank: 2)
!60 = !DILocation(line: 14, column: 21, scope: !54, atomGroup: 3, atomRank: 1)
!61 = !DILocation(line: 14, column: 37, scope: !54)
!62 = !DILocation(line: 15, column: 21, scope: !63, atomGroup: 4, atomRank: 1)
!63 = distinct !DILexicalBlock(scope: !38, file: !3, line: 15, column: 9)
!64 = !DILocation(line: 16, column: 16, scope: !38)
!65 = !DILocation(line: 16, column: 16, scope: !38, atomGroup: 7, atomRank: 2)
!66 = !DILocation(line: 17, column: 23, scope: !38, atomGroup: 8, atomRank: 2)
!67 = !DILocation(line: 0, scope: !47)
!68 = !DILocation(line: 18, column: 34, scope: !50, atomGroup: 33, atomRank: 1)
!69 = !DILocation(line: 18, column: 5, scope: !47, atomGroup: 34, atomRank: 1)
!70 = !DILocation(line: 19, column: 26, scope: !49, atomGroup: 12, atomRank: 2)
!71 = !DILocation(line: 0, scope: !49)
!72 = !DILocation(line: 20, column: 27, scope: !49, atomGroup: 13, atomRank: 2)
!73 = !DILocation(line: 21, column: 20, scope: !49, atomGroup: 14, atomRank: 1)
!74 = !DILocation(line: 22, column: 9, scope: !49)
!75 = !DILocation(line: 18, column: 45, scope: !50, atomGroup: 15, atomRank: 2)
!76 = !DILocation(line: 18, column: 34, scope: !50, atomGroup: 10, atomRank: 1)
!77 = !DILocation(line: 18, column: 5, scope: !47, atomGroup: 11, atomRank: 1)
!78 = distinct !{!78, !79, !80, !81}
!79 = !DILocation(line: 18, column: 5, scope: !47)
!80 = !DILocation(line: 23, column: 5, scope: !47)
!81 = !{!"llvm.loop.mustprogress"}
!82 = !DILocation(line: 24, column: 1, scope: !38, atomGroup: 17, atomRank: 1)
!83 = distinct !DISubprogram(name: "show", scope: !3, file: !3, line: 8, type: !84, scopeLine: 8, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !86, keyInstructions: true)
!84 = !DISubroutineType(types: !85)
!85 = !{null}
!86 = !{!87}
!87 = !DILocalVariable(name: "kind", scope: !88, file: !3, line: 9, type: !14)
!88 = distinct !DILexicalBlock(scope: !83, file: !3, line: 9, column: 5)
!89 = !DILocation(line: 0, scope: !88)
!90 = !DILocation(line: 10, column: 13, scope: !91)
!91 = distinct !DILexicalBlock(scope: !92, file: !3, line: 10, column: 13)
!92 = distinct !DILexicalBlock(scope: !88, file: !3, line: 9, column: 5)
!93 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 4, atomRank: 2)
!94 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 4, atomRank: 1)
!95 = !DILocation(line: 10, column: 25, scope: !91)
!96 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 20, atomRank: 2)
!97 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 20, atomRank: 1)
!98 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 24, atomRank: 2)
!99 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 24, atomRank: 1)
!100 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 28, atomRank: 2)
!101 = !DILocation(line: 10, column: 13, scope: !91, atomGroup: 28, atomRank: 1)
!102 = !DILocation(line: 11, column: 1, scope: !83, atomGroup: 7, atomRank: 1)
!103 = distinct !DISubprogram(name: "main", scope: !3, file: !3, line: 26, type: !104, scopeLine: 26, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, keyInstructions: true)
!104 = !DISubroutineType(types: !105)
!105 = !{!14}
!106 = !DILocation(line: 27, column: 5, scope: !103)
!107 = !DILocation(line: 28, column: 32, scope: !103)
!108 = !DILocation(line: 28, column: 5, scope: !103)
!109 = !DILocation(line: 29, column: 1, scope: !103, atomGroup: 1, atomRank: 1)
!110 = !DISubprogram(name: "printf", scope: !3, file: !3, line: 3, type: !111, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!111 = !DISubroutineType(types: !112)
!112 = !{!14, !113, null}
!113 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !114, size: 64)
!114 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !8)
